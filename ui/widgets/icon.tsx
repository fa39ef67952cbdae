// The few icons, as strokes on a 16-unit grid.

const PATHS = {
  down: 'M4 6l4 4 4-4',
  left: 'M10 3L5 8l5 5',
  right: 'M6 3l5 5-5 5',
  close: 'M4 4l8 8M12 4l-8 8',
  widen: 'M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5L14 14M5 7h4',
  play: 'M5 3l8 5-8 5z',
  pause: 'M5.5 3v10M10.5 3v10',
  light:
    'M8 5a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM8 1v1.5M8 13.5V15M1 8h1.5M13.5 8H15M3 3l1 1M12 12l1 1M3 13l1-1M12 4l1-1',
  dark: 'M13.5 9.5A6 6 0 0 1 6.5 2.5a6 6 0 1 0 7 7z',
  warning: 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1',
};

export function Icon({ name }: { name: keyof typeof PATHS }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function Logo() {
  return (
    <svg class="logo" viewBox="0 0 24 24" aria-hidden="true">
      <path fill="#2f7fe0" d="M12 1c1 5 8 8 8 14a8 8 0 0 1-16 0C4 9 11 6 12 1z" />
      <path fill="#ffc857" d="M12 12c.5 2.5 3.5 3.5 3.5 6a3.5 3.5 0 0 1-7 0c0-2.5 3-3.5 3.5-6z" />
    </svg>
  );
}
