/* The stubs of table/tripwires.h. They change only x16 and x17, as any call through the PLT may. */
#include "assembly.inc"
#include "arch/tripwire_layout.h"

private_function arch_tripwires, TRIPWIRE_SIZE
    .set wire, 0
.rept TRIPWIRE_COUNT
    .balign TRIPWIRE_SIZE
    adrp x16, tripwires_called + wire
    mov w17, 1
    strb w17, [x16, :lo12:tripwires_called + wire]
    adrp x17, tripwire_targets + 8 * wire
1:  ldr x16, [x17, :lo12:tripwire_targets + 8 * wire]
    cbz x16, 1b /* another thread's store of the target may show later than the stub's address */
    br x16
    .set wire, wire + 1
.endr
end arch_tripwires
