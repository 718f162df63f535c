#include "blur.h"

#include <stdio.h>

int main(void) {
  float in[102], out[102] = {0};
  for (int i = 0; i < 102; i++)
    in[i] = (float)i;
  blur(102, in, out);
  printf("%g\n", total(102, out));
}
