// Light or dark: the URL's `theme`, else the system's. Canvases read it from the context.

import { createContext } from 'preact';
import { useContext, useEffect, useMemo, useState } from 'preact/hooks';

export interface Theme {
  dark: boolean;
  /** The value of a custom property in styles/theme.css. */
  color: (name: string) => string;
  font: string;
}

export const ThemeContext = createContext<Theme>({ dark: false, color: () => '', font: '' });

export const useTheme = (): Theme => useContext(ThemeContext);

export function useChosenTheme(choice: string): Theme {
  const system = useMemo(() => matchMedia('(prefers-color-scheme: dark)'), []);
  const [systemDark, setSystemDark] = useState(system.matches);
  useEffect(() => {
    const follow = () => setSystemDark(system.matches);
    system.addEventListener('change', follow);
    return () => system.removeEventListener('change', follow);
  }, [system]);

  const dark = choice === 'dark' || (choice !== 'light' && systemDark);
  // Set during the render, since children read colours before this component's effects run.
  return useMemo(() => {
    document.documentElement.dataset.theme = dark ? 'dark' : 'light';
    const style = getComputedStyle(document.documentElement);
    // Asking the style makes the browser lay the page out, so each colour is asked for once.
    const colors: Partial<Record<string, string>> = {};
    const color = (name: string) => (colors[name] ??= style.getPropertyValue(`--${name}`).trim());
    return { dark, color, font: style.fontFamily };
  }, [dark]);
}
