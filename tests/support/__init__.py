"""What the tests and the benchmark share: a scripted model, a kernel client, and a browser."""
