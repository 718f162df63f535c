/* A 3 by 3 convolution layer with bias and ReLU, channels first. */
void convolution_layer(int batch, int inputs, int outputs, int n, const float in[batch][inputs][n + 2][n + 2],
                       const float weight[outputs][inputs][3][3], const float bias[outputs],
                       float out[batch][outputs][n][n]) {
  for (int b = 0; b < batch; b++)
    for (int o = 0; o < outputs; o++)
      for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++) {
          float sum = bias[o];
          for (int c = 0; c < inputs; c++)
            for (int dy = 0; dy < 3; dy++)
              for (int dx = 0; dx < 3; dx++)
                sum += weight[o][c][dy][dx] * in[b][c][y + dy][x + dx];
          out[b][o][y][x] = sum > 0 ? sum : 0;
        }
}
