# The built-in commands. (a|b) is a choice and [a] is optional.
activate/lamp/none:
  - (turn|switch) on (the|my) lamp
  - (turn|switch|put) the lamp on
  - lamp on
activate/lights/bedroom:
  - (turn|switch) on the (lights|light) in the bedroom
  - (turn|switch) on the bedroom (lights|light)
  - (turn|switch) the bedroom (lights|light) on
  - bedroom lights on
  - "[turn the] lights on in the bedroom"
activate/lights/kitchen:
  - (turn|switch) on the (lights|light) in the kitchen
  - (turn|switch) on the kitchen (lights|light)
  - (turn|switch) the kitchen (lights|light) on
  - kitchen lights on
  - "[turn the] lights on in the kitchen"
activate/lights/none:
  - (turn|switch) on the (lights|light)
  - (turn|switch|put) the (lights|light) on
  - lights on
activate/lights/washroom:
  - (turn|switch) on the (lights|light) in the (washroom|bathroom)
  - (turn|switch) on the (washroom|bathroom) (lights|light)
  - (turn|switch) the (washroom|bathroom) (lights|light) on
  - (washroom|bathroom) lights on
  - "[turn the] lights on in the (washroom|bathroom)"
activate/music/none:
  - (play|start|resume) [the|some] music
  - (put|turn) on (the|some) music
  - (put|turn) the music on
  - music on
bring/juice/none:
  - (bring|get|fetch) [me] (some|the|my) juice
  - (go get|I need|I want) (some|the|my) juice
  - (bring|fetch) juice
bring/newspaper/none:
  - (bring|get|fetch) [me] (the|my) (newspaper|paper)
  - (go get|I need|I want) (the|my) (newspaper|paper)
  - (bring|fetch) newspaper
bring/shoes/none:
  - (bring|get|fetch) [me] (my|the) shoes
  - (go get|I need|I want) (my|the) shoes
  - (bring|fetch) shoes
bring/socks/none:
  - (bring|get|fetch) [me] (my|some|the) socks
  - (go get|I need|I want) (my|some|the) socks
  - (bring|fetch) socks
change language/Chinese/none:
  - (change|switch|set) (the|my) language to Chinese
  - (switch|change) to Chinese
  - (speak|use|talk to me in) Chinese
change language/English/none:
  - (change|switch|set) (the|my) language to English
  - (switch|change) to English
  - (speak|use|talk to me in) English
change language/German/none:
  - (change|switch|set) (the|my) language to German
  - (switch|change) to German
  - (speak|use|talk to me in) German
change language/Korean/none:
  - (change|switch|set) (the|my) language to Korean
  - (switch|change) to Korean
  - (speak|use|talk to me in) Korean
change language/none/none:
  - (change|switch|set) [the] language
  - (use|switch to) (another|a different) language
  - "[open the] language settings"
deactivate/lamp/none:
  - (turn|switch) off (the|my) lamp
  - (turn|switch|put) the lamp off
  - lamp off
deactivate/lights/bedroom:
  - (turn|switch) off the (lights|light) in the bedroom
  - (turn|switch) off the bedroom (lights|light)
  - (turn|switch) the bedroom (lights|light) off
  - bedroom lights off
  - "[turn the] lights off in the bedroom"
deactivate/lights/kitchen:
  - (turn|switch) off the (lights|light) in the kitchen
  - (turn|switch) off the kitchen (lights|light)
  - (turn|switch) the kitchen (lights|light) off
  - kitchen lights off
  - "[turn the] lights off in the kitchen"
deactivate/lights/none:
  - (turn|switch) off the (lights|light)
  - (turn|switch|put) the (lights|light) off
  - lights off
deactivate/lights/washroom:
  - (turn|switch) off the (lights|light) in the (washroom|bathroom)
  - (turn|switch) off the (washroom|bathroom) (lights|light)
  - (turn|switch) the (washroom|bathroom) (lights|light) off
  - (washroom|bathroom) lights off
  - "[turn the] lights off in the (washroom|bathroom)"
deactivate/music/none:
  - (stop|pause) [the] music
  - (turn|switch) off the music
  - turn the music off
  - music off
decrease/heat/bedroom:
  - turn down the ((heat|heating|temperature) in the bedroom|bedroom (heat|heating|temperature))
  - turn the ((heat|heating|temperature) down in the bedroom|bedroom (heat|heating|temperature) down)
  - (decrease|lower|reduce) the ((heat|heating|temperature) in the bedroom|bedroom (heat|heating|temperature))
  - bedroom (heat|heating|temperature) down
  - make (the bedroom (cooler|colder)|it (cooler|colder) in the bedroom)
decrease/heat/kitchen:
  - turn down the ((heat|heating|temperature) in the kitchen|kitchen (heat|heating|temperature))
  - turn the ((heat|heating|temperature) down in the kitchen|kitchen (heat|heating|temperature) down)
  - (decrease|lower|reduce) the ((heat|heating|temperature) in the kitchen|kitchen (heat|heating|temperature))
  - kitchen (heat|heating|temperature) down
  - make (the kitchen (cooler|colder)|it (cooler|colder) in the kitchen)
decrease/heat/none:
  - turn down the (heat|heating|temperature)
  - turn the (heat|heating|temperature) down
  - (decrease|lower|reduce) the (heat|heating|temperature)
  - (heat|heating|temperature) down
  - make it (cooler|colder)
decrease/heat/washroom:
  - turn down the ((heat|heating|temperature) in the (washroom|bathroom)|(washroom|bathroom) (heat|heating|temperature))
  - turn the ((heat|heating|temperature) down in the (washroom|bathroom)|(washroom|bathroom) (heat|heating|temperature) down)
  - (decrease|lower|reduce) the ((heat|heating|temperature) in the (washroom|bathroom)|(washroom|bathroom) (heat|heating|temperature))
  - (washroom|bathroom) (heat|heating|temperature) down
  - make (the (washroom|bathroom) (cooler|colder)|it (cooler|colder) in the (washroom|bathroom))
decrease/volume/none:
  - turn down the (volume|sound)
  - turn the (volume|sound) down
  - (decrease|lower|reduce) the volume
  - volume down
  - "[make it] (quieter|softer)"
increase/heat/bedroom:
  - turn up the ((heat|heating|temperature) in the bedroom|bedroom (heat|heating|temperature))
  - turn the ((heat|heating|temperature) up in the bedroom|bedroom (heat|heating|temperature) up)
  - (increase|raise) the ((heat|heating|temperature) in the bedroom|bedroom (heat|heating|temperature))
  - bedroom (heat|heating|temperature) up
  - make (the bedroom (warmer|hotter)|it (warmer|hotter) in the bedroom)
increase/heat/kitchen:
  - turn up the ((heat|heating|temperature) in the kitchen|kitchen (heat|heating|temperature))
  - turn the ((heat|heating|temperature) up in the kitchen|kitchen (heat|heating|temperature) up)
  - (increase|raise) the ((heat|heating|temperature) in the kitchen|kitchen (heat|heating|temperature))
  - kitchen (heat|heating|temperature) up
  - make (the kitchen (warmer|hotter)|it (warmer|hotter) in the kitchen)
increase/heat/none:
  - turn up the (heat|heating|temperature)
  - turn the (heat|heating|temperature) up
  - (increase|raise) the (heat|heating|temperature)
  - (heat|heating|temperature) up
  - make it (warmer|hotter)
increase/heat/washroom:
  - turn up the ((heat|heating|temperature) in the (washroom|bathroom)|(washroom|bathroom) (heat|heating|temperature))
  - turn the ((heat|heating|temperature) up in the (washroom|bathroom)|(washroom|bathroom) (heat|heating|temperature) up)
  - (increase|raise) the ((heat|heating|temperature) in the (washroom|bathroom)|(washroom|bathroom) (heat|heating|temperature))
  - (washroom|bathroom) (heat|heating|temperature) up
  - make (the (washroom|bathroom) (warmer|hotter)|it (warmer|hotter) in the (washroom|bathroom))
increase/volume/none:
  - turn up the (volume|sound)
  - turn the (volume|sound) up
  - (increase|raise) the volume
  - volume up
  - "[make it] louder"
