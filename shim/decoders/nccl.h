/* NCCL's decoders. Its types are spelt out, so that building the shim needs no header of NCCL's. */
#pragma once

#include "gpu/cuda_api.h"

struct nccl_unique_id {
    char bytes[128];
};

int on_communicator_init(void **output, int size, struct nccl_unique_id id, int rank);
int on_communicator_init_scalable(void **output, int size, int rank, int id_count,
                                  const struct nccl_unique_id *ids);
int on_communicators_create(void **outputs, int count);
int on_communicator_split(void *parent, int colour, int key, void **output);
int on_communicator_shrink(void *parent, const int *excluded, int excluded_count, void **output);
int on_communicator_destroy(void *communicator);
int on_communicator_abort(void *communicator);

int on_all_reduce(const void *from, void *to, size_t count, int type, int reduction,
                  void *communicator, CUstream stream);
int on_reduce(const void *from, void *to, size_t count, int type, int reduction, int root,
              void *communicator, CUstream stream);
int on_all_gather(const void *from, void *to, size_t count, int type, void *communicator,
                  CUstream stream);
int on_broadcast(const void *from, void *to, size_t count, int type, int root, void *communicator,
                 CUstream stream);
int on_broadcast_in_place(void *buffer, size_t count, int type, int root, void *communicator,
                          CUstream stream);
int on_send(const void *buffer, size_t count, int type, int peer, void *communicator,
            CUstream stream);
int on_receive(void *buffer, size_t count, int type, int peer, void *communicator, CUstream stream);

int on_group_start(void);
int on_group_end(void);
int on_group_simulate(void);
