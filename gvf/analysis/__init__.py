"""What logged transitions say about one GVF, learning nothing. Not part of the public interface.

bounds      how much work is taken on
evaluation  the value of its target policy, by importance sampling
simple_policy
            a spec for `gvf evaluate --policy`
families    a learner as the analysis of stability sees it
stability   whether its learner diverges, from a log
mdp         the same, exactly, from a small MDP
worker      a process apart, for a server's analyses
verdict     from a key matrix's eigenvalues to an answer in words
"""
