/* What the decoders of single copies and of batches share. */
#pragma once

#include "call/events.h"
#include "gpu/pointers.h"

/* An array, or a pointer that the call requires to be the device's. */
#define DEVICE_POINTER ((struct pointer_facts){true, true, NO_DEVICE})

enum direction direction_of(struct pointer_facts to, struct pointer_facts from);
