/* NCCL allocates for a communicator on threads of its own, and long after making it. */
#pragma once

#include "collect/collect.h"

/* Where the program has leaked the only communicators that are left, and at one place, moves what
 * NCCL still has on the device to that place. */
void charge_communicators(struct collector *collector);
