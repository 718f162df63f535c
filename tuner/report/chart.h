/* Charts as inline SVG. The page's style sheet gives each class its look. */
#pragma once

#include "ir/text.h"

typedef struct {
  double least, most;
  bool logarithmic;
  bool is_time; /* its ticks are labelled in s, ms and so on */
  const char *title;
} Axis;

typedef struct {
  Text *page;
  Axis x, y;
} Chart;

typedef struct {
  double x, y;
} Point;
typedef LIST(Point) PointList;

/* Text that stays text in HTML. */
const char *html_escape(Arena *arena, const char *text);

/* Widens the axes a little, and draws them. Whatever lies outside is then drawn at the edge. */
Chart chart_begin(Text *page, Axis x, Axis y);
/* Dots that would cover each other become one darker dot, so any number of them makes a small picture. */
void chart_dots(const Chart *chart, PointList points, const char *style);
void chart_line(const Chart *chart, PointList points, const char *style);
/* Above the point, and on whichever side has room. */
void chart_label(const Chart *chart, Point point, const char *text);
void chart_end(const Chart *chart);
