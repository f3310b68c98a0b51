/* Keeps the ledger of the tensors that pools hand out. */
#pragma once

#include "record/ledger.h"
#include "stack/call_site.h"

void tensors_add(const struct tensor *tensor, struct call_site site, int64_t time_ns);

/* With backend:cudaMallocAsync, PyTorch announces nothing: each block is a tensor. */
bool block_is_tensor(const struct group *group);
