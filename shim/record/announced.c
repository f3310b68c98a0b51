#include "record/announced.h"

PER_PROCESS struct announced announced;
