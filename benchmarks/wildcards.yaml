# Templates that are nearly all wildcard, for counting false accepts on conversation.
language: en
intents:
  Announce: {data: [{sentences: ["send the message {text}", "search for {text}", "(say|tell|call|find) {text}"]}]}
  Play: {data: [{sentences: ["play {text}"]}]}
  Add: {data: [{sentences: ["add {text} to [the|my] shopping list"]}]}
  Vague: {data: [{sentences: ["(i|it|what|what is|can you) {text}", "{text} (please|now|today|again)"]}]}
lists:
  text: {wildcard: true}
