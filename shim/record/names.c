#include "record/names.h"

#include <ctype.h>

struct source_name source_name(const char *symbol) {
    struct source_name name = {""};
    symbol += strspn(symbol, "_");
    size_t length = strnlen(symbol, sizeof name.text - 1);
    memcpy(name.text, symbol, length);
    if (ends_with(name.text, "_ptsz") || ends_with(name.text, "_ptds"))
        name.text[length - strlen("_ptsz")] = '\0';
    char *version = strstr(name.text, "_v");
    if (version && isdigit((uint8_t)version[2]) && (version[3] == '\0' || version[3] == '_'))
        memmove(version, version + 3, strlen(version + 3) + 1); /* cublasSgemm_v2_64 */
    return name;
}
