# Model-written.
language: pl
intents:
  LightOn: {data: [{sentences: ["włącz światło w (kuchni|salonie|łazience)"]}]}
  LightOff: {data: [{sentences: ["wyłącz światło w (kuchni|salonie|łazience)"]}]}
  Timer: {data: [{sentences: ["ustaw minutnik na {5..20:minutes} minut"]}]}
  Stop: {data: [{sentences: ["zatrzymaj"]}]}
  Next: {data: [{sentences: ["dalej"]}]}
  Cancel: {data: [{sentences: ["anuluj"]}]}
