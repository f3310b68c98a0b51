/* Questions about a device. Most take nanoseconds, and some a millisecond. */
#include "decoders/decoders.h"

int on_query(void) {
    return event_query(current_call());
}
