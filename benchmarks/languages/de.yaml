# Model-written.
language: de
intents:
  LightOn: {data: [{sentences: ["schalte das Licht (in der Küche|im Wohnzimmer|im Bad) ein"]}]}
  LightOff: {data: [{sentences: ["schalte das Licht (in der Küche|im Wohnzimmer|im Bad) aus"]}]}
  Timer: {data: [{sentences: ["stelle einen Timer auf {2..30:minutes} Minuten"]}]}
  Stop: {data: [{sentences: ["stopp"]}]}
  Next: {data: [{sentences: ["weiter"]}]}
  Cancel: {data: [{sentences: ["abbrechen"]}]}
