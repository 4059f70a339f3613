# Model-written.
language: es
intents:
  LightOn: {data: [{sentences: ["enciende la luz (de la cocina|del salón|del baño)"]}]}
  LightOff: {data: [{sentences: ["apaga la luz (de la cocina|del salón|del baño)"]}]}
  Timer: {data: [{sentences: ["pon un temporizador de {2..30:minutes} minutos"]}]}
  Stop: {data: [{sentences: ["para"]}]}
  Next: {data: [{sentences: ["continúa"]}]}
  Cancel: {data: [{sentences: ["cancelar"]}]}
