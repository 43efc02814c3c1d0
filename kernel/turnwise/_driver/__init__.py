"""The protocol, without I/O: lines become events (`wire`), and events become effects (`driver`)."""
