"""Learning algorithms as compiled banks: arrays in, arrays out."""

from learners.action_values import Abq, AbTrace, Gq, Retrace, TreeBackup
from learners.bank import Bank
from learners.blend.bank import Blend
from learners.lstd import Lstd, LstdTo, WisLstd
from learners.monte_carlo import Ois2Ls, OisLs, Wis2Ls, WisLs
from learners.td import Etd, Gtd, Td, Tdrc
from learners.true_online import ToGtd, ToTd, UToTd, WisTd, WisToGtd
from learners.usage_td import UTd, WisGtd

LEARNERS: dict[str, type[Bank]] = {
    "blend-v1": Blend,
    "td": Td,
    "etd": Etd,
    "gtd": Gtd,
    "tdrc": Tdrc,
    "to-td": ToTd,
    "to-gtd": ToGtd,
    "u-td": UTd,
    "u-to-td": UToTd,
    "wis-td": WisTd,
    "wis-gtd": WisGtd,
    "wis-to-gtd": WisToGtd,
    "lstd": Lstd,
    "lstd-to": LstdTo,
    "wis-lstd": WisLstd,
    "ois-ls": OisLs,
    "wis-ls": WisLs,
    "ois2-ls": Ois2Ls,
    "wis2-ls": Wis2Ls,
    "abq": Abq,
    "ab-trace": AbTrace,
    "gq": Gq,
    "tree-backup": TreeBackup,
    "retrace": Retrace,
}
"""Every learner of a discounted sum, by the `kind` that a spec gives."""
