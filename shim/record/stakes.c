#include "record/stakes.h"

#include "support/intern.h"

DETAIL_TABLE(call_sites, "sites of copies and waits", 512 * KIB);

struct call_site *call_site_at(struct call_site_key key) {
    return intern(&call_sites, &key, sizeof key, sizeof(struct call_site));
}

struct call_site *call_sites_first(void) {
    return intern_first(&call_sites);
}
