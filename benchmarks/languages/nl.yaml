# Model-written.
language: nl
intents:
  LightOn: {data: [{sentences: ["doe het licht in de (keuken|woonkamer|badkamer) aan"]}]}
  LightOff: {data: [{sentences: ["doe het licht in de (keuken|woonkamer|badkamer) uit"]}]}
  Timer: {data: [{sentences: ["zet een timer voor {2..30:minutes} minuten"]}]}
  Stop: {data: [{sentences: ["stop"]}]}
  Next: {data: [{sentences: ["volgende"]}]}
  Cancel: {data: [{sentences: ["annuleren"]}]}
