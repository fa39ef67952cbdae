# Has Parca scrape CPU profiles. Copy /var/lib/pilotlight/token.read to the credentials file.
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: pilotlight
    scrape_interval: 10s
    authorization:
      credentials_file: /etc/parca/pilotlight.token
    static_configs:
      - targets: ["127.0.0.1:7420"]
    profiling_config:
      pprof_config:
        process_cpu: { enabled: true, delta: true, path: /debug/pprof/profile }
        # These are Go's cumulative profiles, which pilotlight does not serve.
        memory: { enabled: false }
        block: { enabled: false }
        goroutine: { enabled: false }
        mutex: { enabled: false }
