import torch
from planted import LEAKS, loaded, output

dense = (torch.arange(64.0 * 64, device="cuda").reshape(64, 64) % 7 == 0).float()
for sparse in (dense.to_sparse_csr(), dense.to_sparse_coo()):
    print((sparse @ dense).sum().item(), (sparse @ sparse).to_dense().sum().item())
print((dense.to_sparse_csr() @ dense[0]).sum().item())
if LEAKS:
    loaded("cusparse").cusparseCreate(output())  # the leak
