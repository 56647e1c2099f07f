"""The `searched` policy kind: a Gaussian policy that improves from the episodes that a horde has seen.

basis     a policy's features
versions  its parameters, past and present, which change only by journal entries
memory    its episodes
searches  those two for each of a horde's searched policies
fitting   one improvement, made away from the horde's thread
requests  improving and rolling back, as journal entries
reports   a policy, described for users
"""
