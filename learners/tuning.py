"""TEMPORARY."""
import ctypes, os
from numba.extending import intrinsic
from numba import types
from llvmlite import ir
from gvf.learners.kernel import part
_AT=0x200000000000
_c=ctypes.CDLL(None); _c.mmap.restype=ctypes.c_void_p
_c.mmap.argtypes=[ctypes.c_void_p,ctypes.c_size_t,ctypes.c_int,ctypes.c_int,ctypes.c_int,ctypes.c_long]
assert _c.mmap(_AT,4096,3,0x32,-1,0)==_AT
MEM=(ctypes.c_double*512).from_address(_AT)
for kv in os.environ.get("TUNE","").split():
    MEM[int(kv.split("=")[0])]=float(kv.split("=")[1]) or 1e-300
@intrinsic
def _load(ctx,k):
    def gen(c,b,sig,args):
        i=ir.IntType(64)
        return b.load(b.inttoptr(b.add(i(_AT),b.mul(args[0],i(8))),ir.DoubleType().as_pointer()))
    return types.float64(types.int64),gen
@part
def T(k,default):
    v=_load(k)
    return v if v else default
