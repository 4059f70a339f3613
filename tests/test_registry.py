"""Registered names, and registries that support less than MLflow's own."""

import mlflow
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from mlflow.entities.model_registry import RegisteredModel
from mlflow.exceptions import MlflowException
from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore
from pydantic import ValidationError

from slu.runtime.errors import UserError
from slu.settings import TrainFilmSettings
from slu.tracking import registry
from tests.helpers import FORMAT_1


@pytest.fixture(scope="module")
def empty_store_uri(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('store')}/mlflow.db"


@given(st.text("aé'\"?#;=&+*[]. \\%\t,(", min_size=1, max_size=4))
@example("what?")
@example("Bob's lights; v2")
def test_name_is_rejected_or_loadable(empty_store_uri, name):
    try:
        TrainFilmSettings(name=name)
    except ValidationError:
        return
    mlflow.set_tracking_uri(empty_store_uri)
    client = mlflow.MlflowClient()
    client.create_registered_model(name)
    client.create_model_version(name, str(FORMAT_1 / "model"))
    registry.promote_to_production(registry.resolve_version(f"models:/{name}/latest"))
    assert mlflow.models.Model.load(f"models:/{name}@production").flavors
    client.delete_registered_model(name)


@pytest.mark.parametrize("suffix", ["@latest", "@LATEST", "/latest", "/Latest/"])
def test_latest_names_highest_version(empty_store_uri, suffix):
    mlflow.set_tracking_uri(empty_store_uri)
    client = mlflow.MlflowClient()
    with pytest.raises(UserError, match="no version of 'home'"):
        registry.read_model(f"models:/home{suffix}")
    client.create_registered_model("home")
    for _ in range(2):
        client.create_model_version("home", str(FORMAT_1 / "model"))
    assert registry.read_model(f"models:/home{suffix}")[1].number == 2
    client.delete_registered_model("home")


def test_registry_uses_only_calls_that_unity_catalog_supports(mlflow_client, classifier_workspace, monkeypatch):
    search_versions = SqlAlchemyStore.search_model_versions

    def search_by_name_only(store, filter_string=None, *arguments, **options):
        if not filter_string.startswith("name=") or "tags." in filter_string.partition(" AND tag.`mlflow")[0]:
            raise MlflowException(f"unsupported filter {filter_string}")
        return search_versions(store, filter_string, *arguments, **options)

    monkeypatch.setattr(SqlAlchemyStore, "search_model_versions", search_by_name_only)
    monkeypatch.setattr(RegisteredModel, "latest_versions", property(lambda _: pytest.fail("latest_versions")))
    card = registry.read_model("models:/slu-film/1")[0].replace_provenance(name="main.home.commands").card
    model_uri = mlflow_client.get_model_version("slu-film", "1").source
    for _ in range(3):
        version = registry.register_version(model_uri, card, "")
        if version.number < 3:
            registry.promote_to_production(version)
    stages = [mlflow_client.get_model_version("main.home.commands", number).tags["stage"] for number in "123"]
    assert stages == ["archived", "production", "staging"]
    assert registry.resolve_version("models:/main.home.commands/latest").number == 3


@pytest.mark.parametrize(
    ("uri", "cause"), [("databricks-uc", "catalog.schema.model"), ("uc:http://127.0.0.1:9", "alias")]
)
def test_validation_rejects_unsupported_registry(monkeypatch, uri, cause):
    monkeypatch.setattr(mlflow, "get_registry_uri", lambda: uri)
    with pytest.raises(UserError, match=cause):
        registry.validate_registry("slu-film")
