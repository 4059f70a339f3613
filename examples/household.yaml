# Lights, colours, heating and timers, in Home Assistant's layout.
language: en
intents:
  HassTurnOn:
    data:
      - sentences:
          - "<turn> on <lights>"
          - "<turn> <lights> on"
          - "<turn> the light[s] on in the {area}"
        slots: {domain: light}
      - sentences: ["<turn> on the light[s]", "<turn> the light[s] on"]
        slots: {domain: light}
        # Home Assistant adds the speaker's area. Without this, a sentence with no area acts on the whole house.
        requires_context: {area: {slot: true}}
      - sentences: ["<turn> on the {name}", "<turn> the {name} on"]
  HassTurnOff:
    data:
      - sentences:
          - "<turn> off <lights>"
          - "<turn> <lights> off"
          - "<turn> the light[s] off in the {area}"
        slots: {domain: light}
      - sentences: ["<turn> off the light[s]", "<turn> the light[s] off"]
        slots: {domain: light}
        requires_context: {area: {slot: true}}
      - sentences: ["<turn> off the {name}", "<turn> the {name} off"]
  HassLightSet:
    data:
      - sentences:
          - "(set|turn|make) <lights> [to] {color}"
          - "(set|dim) <lights> to {0..100:brightness} percent"
      - sentences:
          - "(set|turn|make) the light[s] [to] {color}"
          - "(set|dim) the light[s] to {0..100:brightness} percent"
        requires_context: {area: {slot: true}}
  HassClimateSetTemperature:
    data:
      - sentences: ["set the [{area}] (temperature|heating|thermostat) to {temperature} [degrees]"]
  HassStartTimer:
    data:
      - sentences:
          - "(set|start) a timer for <duration>"
          - "(set|start) (a|an) {1..60:minutes} minute timer"
  HassCancelTimer:
    data:
      - sentences: ["(cancel|stop) (the|my) timer"]
expansion_rules:
  turn: "(turn|switch)"
  lights: "the ({area} light[s]|light[s] in the {area})"
  duration: "({1..60:seconds} second[s]|{1..60:minutes} minute[s]|{1..12:hours} hour[s] [and {1..59:minutes} minute[s]])"
lists:
  area:
    values:
      - kitchen
      - bedroom
      - office
      - hallway
      - {in: "(living room|lounge)", out: living room}
      - {in: "(bathroom|washroom)", out: bathroom}
  name:
    values: [fan, TV, coffee machine, desk lamp, Zorblax]
  color:
    values: [red, green, blue, yellow, orange, purple, pink, white]
  temperature:
    range: {from: 15, to: 30, fractions: halves}
