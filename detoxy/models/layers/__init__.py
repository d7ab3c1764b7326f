"""The fast layers, which compute what transformers' and fairseq's do at less cost."""
