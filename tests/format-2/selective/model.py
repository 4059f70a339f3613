from mlflow.models import set_model
from slu_runtime_e760aae4603b681e.serving.pyfunc import CommandModel

set_model(CommandModel())
