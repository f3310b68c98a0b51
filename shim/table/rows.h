/* Expands the table through ROW(api, symbol, family, words, decoder, flags), which the
 * includer defines. No include guard: each use expands it anew. */
/* clang-format off */
#define PLAIN(api, symbol, family, words, ...) DECODED(api, symbol, family, words, NULL, __VA_ARGS__)
#define DECODED(api, symbol, family, words, decoder, ...) ROW(api, symbol, family, words, decoder, (__VA_ARGS__ + 0))
#define PTDS(api, symbol, ...) DECODED(api, symbol, __VA_ARGS__) TWIN(api, symbol##_ptds, __VA_ARGS__)
#define PTSZ(api, symbol, ...) DECODED(api, symbol, __VA_ARGS__) TWIN(api, symbol##_ptsz, __VA_ARGS__)
#define TWIN(api, symbol, family, words, decoder, ...) ROW(api, symbol, family, words, decoder, (PER_THREAD | (__VA_ARGS__ + 0)))
#define ALIKE DECODED
#define ALIKE_PTDS PTDS
#define ALIKE_PTSZ PTSZ
#include "table/functions.def"
#include "table/library_functions.def"
#include "table/plain.def"
#undef PLAIN
#undef DECODED
#undef TWIN
#undef PTDS
#undef PTSZ
#undef ALIKE
#undef ALIKE_PTDS
#undef ALIKE_PTSZ
#undef ROW
