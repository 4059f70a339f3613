from mlflow.models import set_model
from slu_runtime_bd09e5a832d869bf.serving.pyfunc import CommandModel

set_model(CommandModel())
