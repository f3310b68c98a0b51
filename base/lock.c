#include "base/lock.h"

_Thread_local volatile int locks_held __attribute__((tls_model("initial-exec")));
