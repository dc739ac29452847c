"""The network: text encoder, projections, decision block, coverage gate and losses.

Tensor shapes are written in square brackets, with these letters:

    B  questions in a batch        P  distinct options in the batch's pool
    N  texts                       R  rows of a chunk
    T  tokens in a row             E  the encoder's width
    D  the decision width          H  heads, each of width D/H
"""
