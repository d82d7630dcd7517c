target_sources(ringtrain PRIVATE heat_map.cpp html.cpp page.cpp plot.cpp scale.cpp)
