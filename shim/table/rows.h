/* Expands the table through ROW(api, symbol, family, decoder, per_thread), which the includer
 * defines. No include guard: each use expands it anew. */
/* clang-format off */
#define PLAIN(api, symbol, family) ROW(api, symbol, family, 0, 0)
#define DECODED(api, symbol, family, decoder) ROW(api, symbol, family, decoder, 0)
#define PTDS(api, symbol, family, decoder) ROW(api, symbol, family, decoder, 0) ROW(api, symbol##_ptds, family, decoder, 1)
#define PTSZ(api, symbol, family, decoder) ROW(api, symbol, family, decoder, 0) ROW(api, symbol##_ptsz, family, decoder, 1)
#include "table/functions.def"
#undef PLAIN
#undef DECODED
#undef PTDS
#undef PTSZ
#undef ROW
