"""The verdict. Each kind of comparison is turned into `Evidence`, and `decide` draws every conclusion from that."""
