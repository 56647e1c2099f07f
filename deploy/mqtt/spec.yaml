# The spec of the compose profile `mqtt`. Put your own topics and questions here.
time: {rate: 10}
# time_zone: Europe/Berlin  # The rhythms of days and weeks follow UTC without it.
signals:
  pressure: {topic: plant/+/state, field: pressure}
gvfs:
  - {name: pressure_soon, ask: {value: pressure, in: 2s}}
