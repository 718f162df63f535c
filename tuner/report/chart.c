#include "tuner/report/chart.h"

#include "tuner/console.h"

#include <math.h>

enum { WIDTH = 900, HEIGHT = 360, LEFT = 84, RIGHT = 28, TOP = 16, BOTTOM = 48, CELL = 3, SHADES = 6 };
enum { CROWD = 5000 }; /* more dots than this are drawn as cells that do not overlap */

const char *html_escape(Arena *arena, const char *text) {
  Text escaped = {.arena = arena};
  for (; *text; text++)
    if (*text == '<' || *text == '>' || *text == '&' || *text == '"')
      text_append(&escaped, "&#%d;", *text);
    else
      text_append(&escaped, "%c", *text);
  return text_string(&escaped);
}

static double fraction(Axis axis, double value) {
  double share = axis.logarithmic ? log(value / axis.least) / log(axis.most / axis.least)
                                  : (value - axis.least) / (axis.most - axis.least);
  return fmin(fmax(share, 0), 1);
}

static Point place(const Chart *chart, Point point) {
  return (Point){LEFT + fraction(chart->x, point.x) * (WIDTH - LEFT - RIGHT),
                 HEIGHT - BOTTOM - fraction(chart->y, point.y) * (HEIGHT - TOP - BOTTOM)};
}

/* A journal may hold any numbers, and the axes must still come out finite. */
static Axis widened(Axis axis) {
  axis.least = fmin(fmax(axis.least, axis.logarithmic ? 1e-12 : 0), 1e12);
  axis.most = fmin(fmax(axis.most, fmax(axis.least, 1e-12)), 1e12);
  axis.least /= axis.logarithmic ? 1.5 : 1;
  axis.most *= axis.logarithmic ? 1.5 : 1.01;
  return axis;
}

/* At round numbers: 1, 2 or 5 times a power of ten. */
static int find_ticks(Axis axis, double *ticks, int most) {
  static const double multiples[] = {1, 2, 5};
  double decades = axis.logarithmic ? log10(axis.most / axis.least) : 0, span = axis.most - axis.least;
  int count = 0;
  for (int i = -12 * 3; i <= 12 * 3; i++) {
    double value = multiples[(i + 36) % 3] * pow(10, floor(i / 3.0));
    if (axis.logarithmic && value >= axis.least && value <= axis.most && (decades < 3 || i % 3 == 0) && count < most)
      ticks[count++] = value;
    if (!axis.logarithmic && value * 8 >= span)
      for (; count < most; count++)
        if ((ticks[count] = (ceil(axis.least / value) + count) * value) > axis.most)
          return count;
  }
  return count;
}

static const char *tick_text(Arena *arena, Axis axis, double value) {
  return axis.is_time ? arena_format(arena, "%s", seconds_text(value).text) : arena_format(arena, "%g", value);
}

Chart chart_begin(Text *page, Axis x, Axis y) {
  Chart chart = {page, widened(x), widened(y)};
  double ticks[32];
  text_append(page, "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"%s against %s\">\n", WIDTH, HEIGHT, y.title,
              x.title);
  for (int i = 0, count = find_ticks(chart.x, ticks, COUNT_OF(ticks)); i < count; i++) {
    double at = place(&chart, (Point){ticks[i], 1}).x;
    text_append(page, "<path class=grid d=\"M%.1f %dV%d\"/><text x=%.1f y=%d text-anchor=middle>%s</text>\n", at, TOP,
                HEIGHT - BOTTOM, at, HEIGHT - BOTTOM + 18, tick_text(page->arena, x, ticks[i]));
  }
  for (int i = 0, count = find_ticks(chart.y, ticks, COUNT_OF(ticks)); i < count; i++) {
    double at = place(&chart, (Point){1, ticks[i]}).y;
    text_append(page, "<path class=grid d=\"M%d %.1fH%d\"/><text x=%d y=%.1f text-anchor=end>%s</text>\n", LEFT, at,
                WIDTH - RIGHT, LEFT - 8, at + 4, tick_text(page->arena, y, ticks[i]));
  }
  text_append(page, "<text x=%d y=%d text-anchor=middle>%s</text>\n", (LEFT + WIDTH - RIGHT) / 2, HEIGHT - 6, x.title);
  text_append(page, "<text transform=\"translate(14 %d) rotate(-90)\" text-anchor=middle>%s</text>\n",
              (TOP + HEIGHT - BOTTOM) / 2, y.title);
  return chart;
}

/* From 1 to SHADES. */
static int shade_of(int count, int most) {
  return (int)ceil(SHADES * log1p(count) / log1p(most) - 1e-9);
}

void chart_dots(const Chart *chart, PointList points, const char *style) {
  enum { COLUMNS = WIDTH / CELL + 1, CELLS = COLUMNS * (HEIGHT / CELL + 1) };
  int *counts = NEW_ARRAY(chart->page->arena, int, CELLS), most = 0;
  FOR_EACH (point, points) {
    Point at = place(chart, point);
    int count = ++counts[lround(at.y / CELL) * COLUMNS + lround(at.x / CELL)];
    most = count > most ? count : most;
  }
  for (int shade = 1; most > 0 && shade <= SHADES; shade++) {
    text_append(chart->page, "<path class=\"%s %s\" opacity=%.2f d=\"", points.count > CROWD ? "cells" : "dots", style,
                0.9 * shade / SHADES);
    for (int cell = 0; cell < CELLS; cell++)
      if (counts[cell] && shade_of(counts[cell], most) == shade)
        text_append(chart->page, "M%d %dh0", cell % COLUMNS * CELL, cell / COLUMNS * CELL);
    text_append(chart->page, "\"/>\n");
  }
}

void chart_line(const Chart *chart, PointList points, const char *style) {
  text_append(chart->page, "<path class=\"line %s\" d=\"", style);
  FOR_EACH (point, points)
    text_append(chart->page, "%c%.1f %.1f", point_index ? 'L' : 'M', place(chart, point).x, place(chart, point).y);
  text_append(chart->page, "\"/>\n");
}

void chart_label(const Chart *chart, Point point, const char *text) {
  Point at = place(chart, point);
  bool leftward = at.x > WIDTH - 180;
  text_append(chart->page, "<text class=label x=%.1f y=%.1f text-anchor=%s>%s</text>\n", at.x + (leftward ? -8 : 8),
              at.y - 7, leftward ? "end" : "start", html_escape(chart->page->arena, text));
}

void chart_end(const Chart *chart) {
  text_append(chart->page, "</svg>\n");
}
