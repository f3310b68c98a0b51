#include "record/faults.h"

INTERN_TABLE(fault_table, "kernel faults");
