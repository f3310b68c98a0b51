/* Expands the table through ROW(api, symbol, family, words, decoder, per_thread), which the
 * includer defines. No include guard: each use expands it anew. */
/* clang-format off */
#define PLAIN(api, symbol, family, words) ROW(api, symbol, family, words, NULL, 0)
#define DECODED(api, symbol, family, words, decoder) ROW(api, symbol, family, words, decoder, 0)
#define PTDS(api, symbol, ...) DECODED(api, symbol, __VA_ARGS__) ROW(api, symbol##_ptds, __VA_ARGS__, 1)
#define PTSZ(api, symbol, ...) DECODED(api, symbol, __VA_ARGS__) ROW(api, symbol##_ptsz, __VA_ARGS__, 1)
#define ALIKE DECODED
#define ALIKE_PTSZ PTSZ
#include "table/functions.def"
#include "table/library_functions.def"
#include "table/plain.def"
#undef PLAIN
#undef DECODED
#undef PTDS
#undef PTSZ
#undef ALIKE
#undef ALIKE_PTSZ
#undef ROW
