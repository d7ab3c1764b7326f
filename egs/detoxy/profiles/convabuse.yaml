# Abuse of chatbots and its kinds, as text with no audio: an adapter, beside the published model that it adapts.
labels: {corpus: convabuse}

text:
  published: {model: unitary/toxic-bert}
  adapter: {config: classifier/adapter.yaml}
