"""The Kafka service.

`pipeline` turns records into frames and knows no broker. `worker/` runs it on a topic and `demo/` on none.
`archive/` reads frames back, and `publish/` sends files. `kafka/` is the client that they share. `live/`
forecasts, `metrics/` counts and `web/` shows.
"""
