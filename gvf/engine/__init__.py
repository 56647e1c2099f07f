"""The one engine behind `gvf.Horde` and the server.

requests      checks a request, and writes it as a journal entry
readings      checks one observation
observations  holds missing values, derives signals, and codes features
vocabulary    compiles the policies, and names all that a question can use
questions     evaluates every GVF's cumulant, γ, ρ and parameters
learning      the banks and their statistics
engine        streams, and the entries that change a horde
"""
