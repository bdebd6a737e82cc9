"""What Scintra needs from the operating system: durable files, processes, compiled code, logs."""
