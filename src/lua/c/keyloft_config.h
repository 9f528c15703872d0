/* Changes to Lua's configuration, which lua.h includes as its LUA_USER_H.
 *
 * They make numbers behave on every platform as they do in Redis on x86-64 Linux. */

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>

#include "keyloft_names.h"

/* C libraries disagree on how to print and read a number, and heed the locale. See vm/numbers.rs. */
void PRIVATE(write_number)(char *text, double number);
double PRIVATE(read_number)(const char *text, char **end);
#undef lua_number2str
#define lua_number2str PRIVATE(write_number)
#undef lua_str2number
#define lua_str2number PRIVATE(read_number)

/* x86-64 turns whatever does not fit in 64 bits into the least integer. With 32 bits, the nearest
 * one does as well as any for a position in a string. */
static inline ptrdiff_t keyloft_truncate(double number) {
    if (!(number > (double)PTRDIFF_MIN && number < 9223372036854775808.0)) return PTRDIFF_MIN;
    return number < (double)PTRDIFF_MAX ? (ptrdiff_t)number : PTRDIFF_MAX;
}
#undef lua_number2integer
#define lua_number2integer(integer, number) ((integer) = keyloft_truncate(number))

/* `tonumber` with a base reads into an `unsigned long`. */
#if defined(lbaselib_c) && ULONG_MAX < UINT64_MAX
#define long long long
#define strtoul strtoull
#endif

/* On x86, the NaN of an invalid operation has its sign set, so that 0/0 prints as "-nan". */
#if defined(LUA_CORE) && !(defined(__x86_64__) || defined(__i386__) || defined(_M_X64) || defined(_M_IX86))
static inline double keyloft_signed(double result, double a, double b) {
    return result != result && a == a && b == b ? copysign(result, -1.0) : result;
}
#undef luai_numadd
#define luai_numadd(a, b) keyloft_signed((a) + (b), a, b)
#undef luai_numsub
#define luai_numsub(a, b) keyloft_signed((a) - (b), a, b)
#undef luai_nummul
#define luai_nummul(a, b) keyloft_signed((a) * (b), a, b)
#undef luai_numdiv
#define luai_numdiv(a, b) keyloft_signed((a) / (b), a, b)
#undef luai_nummod
#define luai_nummod(a, b) keyloft_signed((a) - floor((a) / (b)) * (b), a, b)
#undef luai_numpow
#define luai_numpow(a, b) keyloft_signed(pow(a, b), a, b)
#endif
