greeting: Hello from development
