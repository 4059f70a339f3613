# Sentences that a model of the built-in commands must not act on. Model-written and model-labelled.
negations:
  - don't turn on the lights
  - do not switch off the bedroom light
  - don't play the music
  - never turn the heating up
  - please don't bring me my shoes
  - I didn't say turn the volume down
questions:
  - are the kitchen lights on?
  - is the lamp off?
  - did you turn up the heat?
  - why did you stop the music?
  - who set the language to German?
  - is the volume down?
two commands:
  - turn on the lamp and play music
  - lights on, no, lights off
  - turn up the volume, I mean the heat
  - bring me my socks and my shoes
  - stop the music, turn off the lights
  - switch to German, no wait
unlisted values:
  - turn on the oven
  - turn off the garage lights
  - turn up the fan
  - bring me my keys
  - switch to French
  - change the channel
rhymes:
  - nights on
  - turn on the ramp
  - bring me my rocks
  - turn the seat up
  - get me the moose
  - chicken lights off
mentions:
  - the kitchen is too bright
  - the lights in town were lovely
  - I like this music
  - she speaks German
  - the heat was terrible last summer
  - it was in the newspaper
