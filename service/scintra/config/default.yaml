# What Scintra runs when there is no scintra.yaml.
node:
  data_dir: scintra-data

peers:
  local: {ae_title: "*", host: 127.0.0.0/8, may: [store]}
  results: {folder: scintra-data/results}

rules:
  - {name: sim75, when: {called_ae: SIM75}, thin: {fractions: [0.75]}, send_to: [results]}
  - {name: sim50, when: {called_ae: SIM50}, thin: {fractions: [0.5]}, send_to: [results]}
  - {name: sim25, when: {called_ae: SIM25}, thin: {fractions: [0.25]}, send_to: [results]}
