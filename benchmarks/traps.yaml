# Sentences that a model of examples/household.yaml must not act on. Model-written and model-labelled.
negations:
  - don't turn on the kitchen lights
  - do not switch off the coffee machine
  - don't set a timer for five minutes
  - never make the bedroom lights red
  - please don't stop the timer
  - I didn't say turn off the fan
  - don't turn the desk lamp on
  - do not dim the lights to ten percent
questions:
  - are the kitchen lights on?
  - is the TV off?
  - did you turn on the fan?
  - why did you cancel my timer?
  - who set the heating to thirty?
  - are the bedroom lights blue?
  - when did I start a ten minute timer?
  - should I switch off the lights?
two commands:
  - turn on the fan and turn off the lights
  - set the heating to twenty, no, cancel the timer
  - turn off the TV, no, the fan
  - switch on the lights in the kitchen and the bedroom
  - set a timer for ten minutes, actually twenty
  - make the lights red, I mean green
  - stop the timer, turn on the TV
  - turn the lights off, no wait
unlisted values:
  - turn on the garage lights
  - switch off the lights in the attic
  - turn on the dishwasher
  - set the lights to silver
  - set the heating to sixty degrees
  - set a timer for eighty minutes
  - set a timer for three weeks
  - dim the lights to two hundred percent
  - set the fan to fifty percent
  - set the garden temperature to twenty
rhymes:
  - turn the nights off
  - turn on the pan
  - switch off the chicken lights
  - cancel the climber
  - learn on the lights
  - make the lights mean
  - set the seating to twenty
  - turn on the toffee machine
