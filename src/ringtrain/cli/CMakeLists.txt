target_sources(ringtrain PRIVATE
  average.cpp bench_collective.cpp bench_links.cpp bench_scaling.cpp bench_train.cpp bleu.cpp
  cloud_flags.cpp data_flags.cpp datagen.cpp decode.cpp doctor.cpp download.cpp eval.cpp exec.cpp export.cpp flags.cpp
  job_flags.cpp job_size.cpp launch.cpp list.cpp program.cpp report.cpp retired_flags.cpp setting_hints.cpp
  settings.cpp shared_flags.cpp status.cpp submit.cpp task_flags.cpp tf_config.cpp train.cpp
  trial_commands.cpp tune.cpp unread_hparams.cpp)
target_link_libraries(ringtrain PRIVATE CLI11::CLI11)

add_executable(ringtrain_program main.cpp)
target_link_libraries(ringtrain_program PRIVATE ringtrain)
set_target_properties(ringtrain_program PROPERTIES OUTPUT_NAME ringtrain)
