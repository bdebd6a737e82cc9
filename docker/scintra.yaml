# The image's own config, which serves no peer. Mount yours over /etc/scintra/scintra.yaml.
node:
  host: 0.0.0.0
  data_dir: /var/lib/scintra
