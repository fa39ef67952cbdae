// What the routes that only a fleet has answer.

import type { Answer } from '../dashboard/api/answers';

export interface Load {
  cores: number;
  on_cpu_ns: number;
  runnable_ns: number;
  quota_ns: number;
}

export interface FleetService extends Load {
  name: string;
  host_count: number;
  pod_count: number;
  /** These two have only the busiest. */
  hosts: string[];
  pods: string[];
}

export interface Peer extends Load {
  host: string;
  pod: string;
  differences: { type: 'function' | 'wait' | 'cpu' | 'queue' | 'quota'; text: string }[];
}

export interface FleetAnswers {
  services: Answer & { services: FleetService[] };
  peers: Answer & { peers: Peer[]; usual_cores: number };
}
