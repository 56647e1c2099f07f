"""Learning algorithms as compiled banks: arrays in, arrays out."""

from learners.bank import Bank
from learners.td import Etd, Gtd, Td
from learners.wis_td import WisTd

LEARNERS: dict[str, type[Bank]] = {"td": Td, "etd": Etd, "gtd": Gtd, "wis-td": WisTd}
"""Every learner, by the `kind` that a spec gives."""
