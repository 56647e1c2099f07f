# The spec of the compose profile `mqtt`. Put your own topics and questions here.
time: {rate: 10}
signals:
  pressure: {topic: plant/+/state, field: pressure}
gvfs:
  - {name: pressure_soon, ask: {value: pressure, in: 2s}}
