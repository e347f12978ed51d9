/* What longwave/_rectifier.py calls before every block for every token. ctypes passes numbers much faster
 * than it builds a structure. */
#include <longwave/rectifier.h>

/* For dense packets. False after any failure too. */
LW_API bool lw_python_packets_are_healthy(const lw_rectifier *rectifier, void *data, lw_float_type type,
                                          size_t rows, size_t width);

bool lw_python_packets_are_healthy(const lw_rectifier *rectifier, void *data, lw_float_type type, size_t rows,
                                   size_t width)
{
    size_t damaged = 0;
    lw_packets packets = {data, type, 1, rows, width, 0, (ptrdiff_t)width};
    return lw_rectifier_scan(&damaged, &packets, rectifier) == LW_OK && damaged == 0;
}
