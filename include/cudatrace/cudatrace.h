/* Every C header that needs only the CUDA runtime. */
#ifndef CUDATRACE_CUDATRACE_H
#define CUDATRACE_CUDATRACE_H

#include "attributes.h"
#include "check.h"
#include "device.h"
#include "memory.h"
#include "print_devices.h"
#include "range.h"
#include "sizes.h"
#include "tensor_policy.h"
#include "timer.h"
#include "tracer.h"
#include "version.h"

#endif
