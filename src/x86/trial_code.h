/* Two functions that do nothing: the kernel emulates the first instruction of one, and steps the
 * other's. */
#pragma once

void starts_emulated();
void starts_stepped();
